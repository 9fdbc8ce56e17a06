"""Text data as it comes: exports with idle columns, few rows, rare labels and other scripts."""

import numpy as np
import pytest

from tests import samples

HEADER = ["Ticket #", "Created", "Channel", "Subject", "Body", "label"]


def tickets(count, seed):
    """A body has a word of its topic and one of any; the other columns say little or nothing."""
    rng, rows = np.random.default_rng(seed), []
    anything = [word for words in samples.TOPICS.values() for word in words]
    for row, label in enumerate(rng.choice(list(samples.TOPICS), count).tolist()):
        first, second = rng.choice(samples.TOPICS[label], 2)
        body = f'Hello,\nmy "{first}" and the {rng.choice(anything)} are wrong. Call {row}, thanks'
        subject = f"Re: {second} question" if rng.random() < 0.7 else "Please help me"
        day = np.datetime64("2024-01-01T09:00") + np.timedelta64(seed * 10**6 + row * 97, "m")
        channel = rng.choice(["email", "chat", "phone"])
        rows.append([10_000 * (seed + 1) + row, day, channel, subject, body, label])
    return rows


def test_a_helpdesk_export_trains_as_it_is_and_no_worse_than_its_text(api):
    accuracies = []
    for start in (0, HEADER.index("Subject")):
        train, test = (
            samples.as_csv(HEADER[start:], [row[start:] for row in tickets(600, seed)])
            for seed in (0, 1)
        )
        model = api.trained(train)
        columns = api.get(f"{model}/versions/1")["columns"]
        assert (columns["texts"], columns["numbers"]) == (["Subject", "Body"], [])
        assert columns["categories"] == ([] if start else ["Channel"])
        accuracies.append(api.post(f"{model}/evaluate", data=test)["accuracy"])
    assert accuracies[0] >= accuracies[1] - 0.01 > 0.8


def labels_of(api, model, texts):
    return [result["label"] for result in api.results(model, texts=texts)]


def test_ten_rows_with_a_label_of_one_example(api):
    data = samples.texts(9, topics=("food", "sport"))
    model = api.trained(
        {"texts": [*data["texts"], "lost my passport"], "labels": [*data["labels"], "travel"]}
    )
    asked = [*data["texts"], "passport lost"]
    assert labels_of(api, model, asked) == [*data["labels"], "travel"]


def test_a_label_of_one_row_in_a_hundred_is_found(api):
    model = api.trained(samples.texts(1000, topics=("food",) * 99 + ("sport",)))
    test = samples.texts(100, seed=1, topics=("food", "sport"))
    assert np.mean(np.array(labels_of(api, model, test["texts"])) == test["labels"]) >= 0.95


@pytest.mark.parametrize(
    ("food", "travel", "asked"),
    [
        (
            ["ฉันชอบกินข้าวผัด", "อาหารร้านนี้อร่อยมาก", "วันนี้กินก๋วยเตี๋ยว"],
            ["จองตั๋วเครื่องบินแล้ว", "โรงแรมอยู่ใกล้สนามบิน", "รถไฟออกกี่โมง"],
            ["ข้าวผัดอร่อย", "ไปสนามบินด้วยรถไฟ"],
        ),
        (
            ["寿司を食べたい", "このラーメンは美味しい", "夕食はカレーです"],
            ["飛行機を予約した", "ホテルは空港の近くです", "電車は何時に出ますか"],
            ["美味しいカレーを食べた", "空港まで電車で行く"],
        ),
    ],
    ids=["thai", "japanese"],
)
def test_scripts_without_spaces(api, food, travel, asked):
    model = api.trained({"texts": food + travel, "labels": ["food"] * 3 + ["travel"] * 3})
    assert labels_of(api, model, asked) == ["food", "travel"]
