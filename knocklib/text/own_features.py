"""Knock 72's exercise: design features of your own. `python knock72_features.py --own-features` turns them on."""


def own_features(text: str) -> list[str]:
    """The names of the features that this text has. Any string will do for a name.

    It is given each whole text, in training and in prediction. The names become the family `own` in features.txt, if
    they are as frequent as any other feature must be. After an edit, run steps 72 and 73 again.
    """
    names = []
    if text.isupper():
        names.append("is all in capitals")
    if text.rstrip().endswith("?"):
        names.append("is a question")
    return names
