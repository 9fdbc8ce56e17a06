"""A small recurrent network that reads a text word by word and gives it a label.

The cell is Elman's (1990) or a GRU (Cho et al., 2014). A linear layer reads each unit's highest
state. Adam (Kingma and Ba, 2015) minimizes the cross-entropy against smoothed labels.
"""

from weightd.core.kinds.rnn.network import Recurrent

KIND = Recurrent
