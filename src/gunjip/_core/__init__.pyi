# The types of the extension module, a file to each file of its bindings.
from .affinity import *
from .base import *
from .blocks import *
from .density import *
from .distance import *
from .hierarchy import *
from .kmeans import *
from .medoids import *
from .metrics import *
from .mixture import *
from .model import *
from .neighbors import *
from .neural import *
from .outlier import *
from .retrieval import *
from .search import *
from .shapes import *
