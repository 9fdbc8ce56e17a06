"""Made-up rows for the demo models. The messages are model-written and model-labelled."""

import numpy as np

from weightd.schema import Json

_OPENINGS = ("", "", "Hello, ", "Hi there, ", "Sorry, but ", "Once again ", "Since Monday ")
_ENDINGS = ("", "", ", please help", ", can you check?", " and I need it today", ", thanks")
_COMPLAINTS = {
    "billing": (
        ("my invoice", "the payment", "my card", "the refund", "this month's bill", "the fee"),
        ("was charged twice", "shows the wrong amount", "is too high", "was declined"),
    ),
    "delivery": (
        ("my parcel", "the courier", "my order", "the package", "the shipment", "the box"),
        ("never arrived", "is a week late", "went to the wrong address", "is stuck in transit"),
    ),
    "account": (
        ("my password", "the login", "my profile", "my account", "the reset link", "my username"),
        ("is locked", "has expired", "is not recognized", "needs to be changed"),
    ),
    "bug": (
        ("the app", "the search page", "the update", "the export button", "the website"),
        ("crashes at once", "freezes my phone", "shows a blank screen", "loads very slowly"),
    ),
}
_VAGUE = ("does not work", "has a problem", "looks wrong")

_MEASURES = ("temperature", "humidity", "pressure", "wind", "cloud", "rain")
_SPREADS = (3.5, 6, 4, 3, 9, 1.2)
_WEATHER = {
    "sunny": (25, 40, 1022, 8, 15, 0),
    "overcast": (14, 65, 1013, 13, 75, 0.5),
    "rain": (11, 85, 1003, 18, 88, 7),
    "storm": (18, 82, 992, 38, 85, 13),
    "frost": (-4, 58, 1029, 6, 25, 0),
}

_SENSORS = ("rpm", "load", "temperature", "vibration")
_STATES = ((300, 5, 30, 0.6), (1450, 45, 58, 1.1), (2900, 88, 81, 2.2), (1400, 50, 92, 5.5))


def messages(rng: np.random.Generator) -> list[Json]:
    rows, labels = [], list(_COMPLAINTS)
    for label in rng.choice(labels, 600).tolist():
        # Some messages borrow another topic's words, so that the model has mistakes to show.
        other = labels[rng.integers(len(labels))] if rng.random() < 0.2 else label
        things, faults = _COMPLAINTS[label][0], (*_COMPLAINTS[label][1], *_VAGUE)
        if other != label:
            things = _COMPLAINTS[other][0]
        opening, thing, fault, ending = map(rng.choice, (_OPENINGS, things, faults, _ENDINGS))
        text = f"{opening}{thing} {fault}{ending}"
        rows.append({"text": text[0].upper() + text[1:], "label": label})
    return rows


def weather(rng: np.random.Generator) -> list[Json]:
    labels = rng.choice(list(_WEATHER), 900).tolist()
    days = rng.normal([_WEATHER[label] for label in labels], _SPREADS)
    days = days.clip((-40, 0, 0, 0, 0, 0), (50, 100, 1100, 200, 100, 200)).round(1)
    return [
        {**dict(zip(_MEASURES, day, strict=True)), "label": label}
        for day, label in zip(days.tolist(), labels, strict=True)
    ]


def machines(rng: np.random.Generator) -> list[Json]:
    states = rng.choice(np.array(_STATES), 500, p=(0.25, 0.45, 0.24, 0.06))
    readings = np.abs(rng.normal(states, (110, 5, 3.5, 0.2))).round(1)
    return [dict(zip(_SENSORS, reading, strict=True)) for reading in readings.tolist()]
