import { LIMITS } from '../../src/protocol/limits.js'

const HASH = '9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08'.repeat(2)

/** What a case is about, a text, the queries that find it, and the queries that do not. */
export const SEARCHES = [
  ['Latin accents', 'Café in Łódź, naïve œuvre', ['CAFE', 'cafe\u0301', 'lodz', 'naive oeuvre'], ['caf']],
  ['Vietnamese', 'Đà Nẵng', ['da nang', 'nẵng'.normalize('NFD')], ['nan']],
  ['German', 'Straße GRÜSSE', ['strasse', 'STRAẞE', 'grüße'], ['strase']],
  ['Turkish', 'İstanbul ılık ISPARTA', ['istanbul', 'ILIK', 'ısparta'], ['stanbul']],
  ['Greek', 'ΟΔΟΣ κόσμος.Και', ['οδός', 'οδοσ', 'ΚΟΣΜΟΣ', 'κος*'], ['οδο']],
  ['Russian', 'Мой ёж и за́мок', ['мой', 'мой'.normalize('NFD'), 'еж', 'ЁЖ', 'замок'], ['мои', 'мои*', 'й']],
  ['Ukrainian and Belarusian', 'Київ пʼять воўк', ['КИЇВ', "п'ять", 'воўк'], ['киів', 'воук']],
  ['Armenian', 'Ինչո՞ւ Երևան', ['ինչու', 'ԵՐԵՒԱՆ'], ['ինչո']],
  ['Chinese', '我们在海上航行', ['海上', '海', '在海上航', '航行 我们', '海上*'], ['上海', '们海', '海上行']],
  ['pairs that are apart', '北京大，京大学', ['北京大', '大学'], ['北京大学', '大京']],
  ['rare and compatibility ideographs', '𠮷野家の⼈々', ['𠮷野', '人々'], ['吉野', '野𠮷']],
  [
    'voiced kana',
    'ガスとパン',
    ['ガス', 'ｶﾞｽ', 'カ\u3099ス', 'カ゛ス', 'パン'],
    ['カス', 'ハン', 'バン', 'カ'],
  ],
  ['half-width kana', 'ｻｰﾊﾞｰを再起動', ['サーバー', '再起動'], ['サーハー', 'サバ', 'ｻｰﾊ']],
  [
    'Korean particles',
    '웹서버를 재시작했다',
    ['서버', '서버'.normalize('NFD'), '재시작'],
    ['버서', '서벌', '재시자'],
  ],
  ['decomposed Korean', `${'한국어로'.normalize('NFD')}ㅋㅠ`, ['한국어', 'ㅋ'], ['하', '한구', '큐']],
  [
    'mixed scripts',
    'Rookery서버를 3月5日',
    ['rookery', '서버', 'ROOKERY서버', '3月'],
    ['rook', '5月', '서버rookery'],
  ],
  ['a space between scripts', '升级 Node 22 版本', ['升级node', '22版本'], ['node版本', '级版']],
  [
    'Thai',
    'ฉันกินข้าว\u200bเมาน้ำแดง',
    ['กิน', 'ข้าวเมา', 'น\u0e4d\u0e49า', 'เเดง'],
    ['นก ขาว', 'ข่าว', 'มา', 'นัฉ', 'ก'],
  ],
  ['Lao', 'ຂ້ອຍຮັກພາສາລາວ', ['ພາສາ', 'ລາວ'], ['ສາພາ', 'ຮກ', 'ວາລ']],
  ['Khmer', 'ខ្ញុំស្រលាញ់ភាសាខ្មែរ', ['ភាសា', 'ខ្មែរ'], ['សាភា', 'មែរ', 'ខ']],
  ['Myanmar', 'မြန်မာစာကိုဖတ်', ['မြန်မာ', 'စာ', 'ဖတ်'], ['မာမြန်', 'မြ', 'က']],
  ['Tibetan', 'བོད་ཡིག་དང་རྒྱལ་པོའི་ཁང་།', ['བོད་ཡིག', 'བོད་', 'རྒྱལ་པོ', 'པོའི'], ['ཡིག་བོད', 'ང', 'བོ']],
  ['Arabic vowels', 'مَرْحَبًا يا صـــديق', ['مرحبا', 'مَرحبا', 'صديق', 'ﻣﺮﺣﺒﺎ'], ['مرح']],
  ['Arabic hamza', 'أحمد إلى آخر مسؤول مدرسة', ['احمد', 'الى', 'اخر', 'مسوول', 'مدرسه'], ['حمد']],
  ['the Arabic article', 'والكتاب للطالب الله', ['كتاب', 'الكتاب', 'والكتاب', 'الطالب'], ['تاب', 'له']],
  [
    'Persian',
    'کتاب\u200cخانه\u200cها ۱۴۰۳ علی',
    ['کتابخانهها', 'کتاب\u200cخانه', 'كتاب', 'خانه ها', '1403', 'علي'],
    ['کتابها'],
  ],
  ['Persian without its joiner', 'میخواهم', ['می\u200cخواهم'], ['خواهم']],
  ['Hebrew', 'שָׁלוֹם בֵּית־סֵפֶר חלומות', ['שלום', 'שָלום', 'בית ספר', 'חלום*'], ['לום', 'חלום']],
  ['Hindi', 'काम की क़लम हिन्\u200dदी', ['काम', '\u0958लम', 'हिन्दी'], ['कम', 'कि', 'कलम', 'क']],
  ['Tamil and Bengali', 'கொடி পাল', ['கொடி'.normalize('NFD'), 'পাল'], ['கடி', 'கோடி', 'পল']],
  ['Malayalam and Telugu', 'അവന്\u200d సర్వర్\u200cలో', ['അവൻ', 'సర్వర్', 'సర్వర్లో'], ['അവന്']],
  [
    'emoji beside words',
    '⚠️Warning ℹ️Info 1️⃣First Brand™',
    ['warning', '⚠', '⚠️', 'info', 'first', '1️⃣', 'brand'],
    ['2️⃣'],
  ],
  ['skin tones', 'ok👍🏽 👋', ['👍', '👍🏿', '👋🏻', 'ok'], ['👎🏽']],
  ['joined emoji', '👩🏽‍💻 👨 🚀', ['👩‍💻', '💻'], ['👨‍💻', '👨‍🚀']],
  ['flags', '🇩🇪🇸🇪 🏴󠁧󠁢󠁳󠁣󠁴󠁿', ['🇩🇪', '🇸🇪', '🏴󠁧󠁢󠁳󠁣󠁴󠁿'], ['🇪🇸', '🏴󠁧󠁢󠁷󠁬󠁳󠁿']],
  [
    'invisible characters',
    'co\u00adoperate \u200fsum\u2060mit one\u200btwo',
    ['cooperate', 'summit', 'two', 'onetwo'],
    ['operate'],
  ],
  [
    'compatibility forms',
    'ＡＰＩ ﬁle 𝐁𝐨𝐥𝐝 CO₂ 7½ ①Start №9',
    ['api', 'file', 'bold', 'co2', '7', 'start', '9'],
    ['71'],
  ],
  [
    'letters that are newer than the tables',
    '\u{10d50}\u{10d71} x\u{1ccd6}',
    ['\u{10d50}\u{10d71}'],
    ['\u{10d70}\u{10d71}', 'xa'],
  ],
  [
    'identifiers',
    'deploy_v2 550e8400-e29b-41d4',
    ['depl*', '550e8400-e2*', 'DEPLOY_V*', 'deploy*', 'v2 55*'],
    ['depl', 'ploy*', '550-e29b*', 'depl *', 'dep*v2'],
  ],
  [
    'long words',
    HASH,
    [HASH, '9f86*', `${HASH.slice(0, 64)}*`, `${HASH.slice(0, 99)}*`],
    [HASH.slice(0, 64), `${HASH}0`, `${HASH.slice(0, 99)}z*`],
  ],
  [
    'long words of surrogate pairs',
    `a${'𐐨'.repeat(40)}`,
    [`A${'𐐀'.repeat(40)}`, `a${'𐐨'.repeat(32)}*`],
    [`a${'𐐨'.repeat(39)}`],
  ],
  [
    'values, but not member names',
    { city: ['天', '津', { zip: 300000 }], open: true },
    ['天 津', '300000'],
    ['天津', 'city', 'true'],
  ],
]

/** The newest `limit` entries of a log that hold every one of `terms`. */
export async function firstMatches(log, terms, limit) {
  const found = []
  for await (const entry of log.words.matches(terms, LIMITS.searchBytes))
    if (found.push(entry) === limit) break
  return found
}
