"""One layer of units, each a weighted sum of the input plus a bias."""

from weightd.core.kinds.perceptron.network import Perceptron

KIND = Perceptron
