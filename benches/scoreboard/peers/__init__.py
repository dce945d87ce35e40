"""One adapter for each peer. A peer gets its intercept column ready made, outside the timing."""

from . import conquer, pinball, pyfixest, pyqreg, quantreg, scikit_learn, statsmodels

REGRESSION_PEERS = (
    quantreg.BR,
    quantreg.FN,
    quantreg.PFN,
    pinball.BR,
    pinball.FN,
    pinball.PFN,
    pyqreg.IPM,
    pyqreg.PREPROCESSED,
    pyfixest.FN,
    scikit_learn.HIGHS,
    statsmodels.IRLS,
    conquer.CONQUER,
)
