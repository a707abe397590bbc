"""The SNP likelihood in plain NumPy, straight from its definition."""

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import factorial

FLOOR = 1e-5 / np.sqrt(2 * np.pi)


def basis(z, K):
    return hermevander(z, K) / np.sqrt(np.sqrt(2 * np.pi) * factorial(np.arange(K + 1)))


def amplitude(x, point):
    z = (x - point[-2]) / point[-1]
    return basis(z, point.size - 3) @ point[:-2] * np.exp(-(z**2) / 4) / np.sqrt(point[-1])


def log_density(x, point):
    z = (x - point[-2]) / point[-1]
    height = basis(z, point.size - 3) @ unit(point)[:-2]
    return np.log(height**2 + FLOOR) - z**2 / 2 - np.log(point[-1])


def unit(point):
    theta = point[:-2]
    return np.r_[theta * np.sqrt(1 - 1e-5) / np.linalg.norm(theta), point[-2:]]


def as_point(fit):
    return np.r_[fit.theta, fit.mu, fit.sigma]


def gradient(function, at, h=1e-5):
    return np.array([function(at + e) - function(at - e) for e in h * np.eye(at.size)]) / (2 * h)


def hessian(function, at, h=1e-4):
    return gradient(lambda near: gradient(function, near, h), at, h)
