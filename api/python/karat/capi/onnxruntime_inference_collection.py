from karat import *
from karat.absent import *
from karat.session import InferenceSession

Session = InferenceSession
