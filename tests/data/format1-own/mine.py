from scipy import stats

logistic = stats.logistic(0, 2)


def normal(x):
    return stats.norm(x.mean(), 1.5)
