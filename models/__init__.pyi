from .estimators.mcul import MCULClassifier as MCULClassifier
from .estimators.mviiie import MvIIIEClassifier as MvIIIEClassifier
from .label_sets import LabelSets as LabelSets
from .mcul.losses import log_loss as log_loss
from .mcul.losses import mcul_risk as mcul_risk
