"""Free text, counts and id columns."""

import numpy as np
import pandas as pd
import pytest
from conftest import shared
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from support.file_helpers import read_content

import pnsvm
from pnsvm.io.encoding import encode

ITEMS = ["case", "phone", "cable", "screen", "charger", "headset", "battery", "stand", "cover", "dock", "plug"]
REVIEWS = pd.DataFrame(
    [
        (f"This {item}, I think, is {word}", label)
        for item in ITEMS
        for word, label in (("great", "up"), ("bad", "down"))
    ],
    columns=["review", "vote"],
)


@pytest.mark.parametrize(("max_characters", "ngram_range"), [(10_000, (1, 2)), (100, (1, 1))])
def test_free_text_matches_scikit_learn_vectorizer(monkeypatch, max_characters, ngram_range):
    monkeypatch.setattr("pnsvm.io.tfidf.MAX_BIGRAM_CHARACTERS", max_characters)
    dataset = pnsvm.read_data(REVIEWS)
    encoding, X = encode(dataset, "auto")
    vectorizer = TfidfVectorizer(ngram_range=ngram_range)
    np.testing.assert_allclose(X.toarray(), vectorizer.fit_transform(REVIEWS.review).toarray())
    assert encoding.features == [f"review:{term}" for term in vectorizer.get_feature_names_out()]
    assert "TF-IDF" in dataset.notes[0]


def test_text_weights_equal_repeated_rows():
    weights = np.arange(len(REVIEWS)) % 3
    weighted = encode(pnsvm.read_data(REVIEWS.assign(n=weights), weight="n"))[0].vocabularies["review"]
    repeated = encode(pnsvm.read_data(REVIEWS.loc[REVIEWS.index.repeat(weights)], text="review"))[0]
    assert weighted.terms == repeated.vocabularies["review"].terms
    np.testing.assert_allclose(weighted.idf, repeated.vocabularies["review"].idf)


def test_options_override_text_detection():
    assert len(pnsvm.fit_model(REVIEWS, categorical="review").encoding.features) == len(REVIEWS)
    tags = pd.DataFrame({"tags": ["red big", "red small", "blue big", "blue small"], "y": list("aabb")})
    assert pnsvm.fit_model(tags, text="tags").predict(pd.DataFrame({"tags": ["blue"]})).tolist() == ["b"]
    with pytest.raises(pnsvm.InputError, match="not in `categorical`"):
        pnsvm.read_data(tags, text="tags", categorical="tags")
    with pytest.raises(pnsvm.InputError, match="to read_data"):
        pnsvm.fit_model(pnsvm.read_data(tags), text="tags")


def test_quoted_text_may_have_commas_and_line_breaks(tmp_path):
    text = 'id,review,vote\n1,"Hello, all\nthanks, bye",up\n2,no good at all,down\n3,it is very fine,up\n'
    assert read_content(tmp_path, "a.csv", text).column("review")[0] == "Hello, all thanks, bye"


def test_sentence_with_rare_label_is_not_taken_for_a_header(tmp_path):
    text = "This one is neither good nor bad,neutral\n" + REVIEWS.to_csv(index=False, header=False)
    with pytest.raises(pnsvm.InputError, match="may be a header or a row"):
        read_content(tmp_path, "a.csv", text)


def test_long_document_is_one_cell(tmp_path):
    text = "review,vote\n" + "word " * 40_000 + ",up\n" + "it is very bad,down\nit is very good,up\n" * 20
    dataset = read_content(tmp_path, "a.csv", text)
    assert (dataset.columns, dataset.rows) == (["review"], 41)


def test_tfidf_of_counts_matches_scikit_learn_and_is_stored(tmp_path):
    dataset = read_content(tmp_path, "a.svm", "0 1:3 2:1\n0 1:1\n1 2:1 3:4\n1 2:2 3:1\n")
    expected = TfidfTransformer().fit_transform(dataset.X)
    pnsvm.save_model(pnsvm.fit_model(dataset, tfidf=True), tmp_path / "model")
    model = pnsvm.load_model(tmp_path / "model")
    scores = expected @ model.planes[0].coef + model.planes[0].intercept
    np.testing.assert_allclose(model.decision_function(tmp_path / "a.svm"), scores)
    with pytest.raises(pnsvm.InputError, match="negative"):
        pnsvm.fit_model(read_content(tmp_path, "b.svm", "0 1:-3\n1 1:1\n"), tfidf=True)


def test_id_columns_are_rejected_or_reported():
    rows = np.arange(100)
    frame = pd.DataFrame({"x": rows % 7, "y": rows % 2})
    with pytest.raises(pnsvm.InputError, match="'ref' has 25 distinct values in 25"):
        pnsvm.fit_model(frame.assign(ref=[None if row % 4 else f"C{row}" for row in rows]), label="y")
    few_ids = [None if row % 10 else f"C{row}" for row in rows]
    for name, values in {"ref": few_ids, "customer_id": rows * 37 % 101, "line": rows + 1}.items():
        assert f"{name!r} looks like an id" in str(pnsvm.fit_model(frame.assign(**{name: values}), label="y").notes)
    assert "like an id" not in str(pnsvm.fit_model(frame.assign(paid=rows * 37 % 101), label="y").notes)


def test_text_accuracy_is_close_to_scikit_learn_pipeline():
    frame = pd.read_csv(shared("data/phone_reviews.csv"))
    differences = []
    for fold in range(5):
        train, test = frame[frame.index % 5 != fold], frame[frame.index % 5 == fold]
        reference = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(train.text, train.label)
        differences.append(pnsvm.fit_model(train).evaluate(test).accuracy - reference.score(test.text, test.label))
    assert np.mean(differences) > -0.01
