"""Trains the default model on the sample's star-rated reviews, and classifies a few new sentences."""

import tempfile

import transformers

import hf_noisysent as ns

SENTENCES = [
    "The staff were friendly and the food was delicious.",
    "It broke after two days.",
    "What a waste of money!",
]

transformers.logging.set_verbosity_error()
with tempfile.TemporaryDirectory() as folder:
    scores = ns.train("sample", folder, logging_strategy="no")["test"]
    classifier = ns.TextClassifier.load(folder)
    print(f"Accuracy on {scores['rows']} clean sentences: {scores['accuracy']:.2f}")
    for sentence, label in zip(SENTENCES, classifier.predict(SENTENCES), strict=True):
        print(f"{label:9} {sentence}")
