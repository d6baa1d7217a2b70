def lean(sC, fC, sD, fD, horizon):
    return (1 + sC + fD) / (2 + sC + fC + sD + fD)
