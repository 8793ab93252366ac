from .decoding import Picture as Picture
from .decoding import checked_box as checked_box
from .decoding import crop as crop
from .decoding import decode as decode
from .decoding import read as read
from .decoding import thumbnail as thumbnail
from .formats import MAX_PIXELS as MAX_PIXELS
from .formats import Source as Source
