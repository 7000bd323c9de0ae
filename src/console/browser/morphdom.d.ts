// The server gives the package's own module under this name.
import morphdom from 'morphdom'

export default morphdom.default
