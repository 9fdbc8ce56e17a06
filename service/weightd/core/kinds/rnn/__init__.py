"""A small recurrent network that reads a text word by word and gives it a label."""

from weightd.core.kinds.rnn.network import Recurrent

KIND = Recurrent
