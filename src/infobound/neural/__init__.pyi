from .inputs import Jitter as Jitter
from .result import VariationalEncoder as VariationalEncoder
from .text.distill import distill as distill
from .text.result import Distillation as Distillation
from .variational import variational_ib as variational_ib
