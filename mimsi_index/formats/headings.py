"""The words by which tables say what a column holds, and what a cell answers."""

from __future__ import annotations

import enum
import re
import unicodedata


class Role(enum.Enum):
    IMAGE = enum.auto()
    FOLDER = enum.auto()
    CONCEPT = enum.auto()  # one name a cell, taken as it is
    CLASS = enum.auto()  # may hold a comma, as "tench, Tinca tinca" does
    LABEL = enum.auto()
    LABELS = enum.auto()  # may be separated by spaces
    ANSWER = enum.auto()
    SCORE = enum.auto()
    REGION = enum.auto()
    CLUSTER_SET = enum.auto()
    FLAG = enum.auto()  # yes or no, but not about what the image shows
    OTHER = enum.auto()


NAMING = (Role.CONCEPT, Role.CLASS, Role.LABEL, Role.LABELS)
SPLITS = frozenset({"train", "training", "val", "valid", "validation", "test", "testing"})

_WORDS = {
    Role.IMAGE: "id ids ref image images img imageid imgid imagename imgname imagepath imgpath imagefile imagefilename "
    "file files filename filenames fname filepath fullpath path paths sourcefile photo photoid picture "
    "datei dateiname bild pfad foto fichier nomdufichier chemin archivo imagen ruta arquivo bestand файл",
    Role.FOLDER: "folder directory dir ordner dossier carpeta",
    Role.CONCEPT: "concept",
    Role.CLASS: "class classname category categoryname klasse kategorie classe catégorie clase categoría класс",
    Role.LABEL: "label labelname tag tagname keyword subject schlagwort stichwort étiquette motclé etiqueta метка",
    Role.LABELS: "labels tags keywords classes categories concepts subjects schlagwörter schlagworte stichwörter "
    "étiquettes motsclés etiquetas palabrasclave метки теги",
    Role.ANSWER: "answer relevant present positive judgment judgement value yesno antwort réponse respuesta",
    Role.SCORE: "score scores confidence conf probability prob proba likelihood certainty logit "
    "konfidenz wahrscheinlichkeit confiance probabilité confianza probabilidad",
    Role.REGION: "region",
    Role.CLUSTER_SET: "clusterset",
    Role.FLAG: "implied isvalid isval istrain istest fold kfold index unnamed",
    Role.OTHER: "split set subset source note notes comment comments caption description title date time datetime "
    "user annotator author width height size url license licence receipt window "
    "pred prediction predictions predicted predlabel predclass predictedlabel predictedlabels predictedclass guess "
    "predictedtags rejected",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
_YES = "true t yes y x ✓ ✔ ☑ wahr ja vrai oui verdadero verdadeiro vero waar sí si sim истина да"
_NO = "false f no n ☐ falsch nein faux non falso onwaar nee não ложь нет"
_ANSWERS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_BLANKS = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "null"})

_ONE_OR_ZERO = re.compile(r"(?:([-+]?1)|0)(?:[.,]0{1,2}|[.,]0+(?=e)|\.0+)?(?:e[-+]?0+)?")  # 1,000 is a thousand
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?")
_EXTENSIONS = "jpe?g|jfif|a?png|tiff?|webp|gif|avif|hei[cf]|hif|jp2|bmp|p[bgpn]m"
_FILE = re.compile(rf"\.(?:{_EXTENSIONS})$", re.IGNORECASE)
_LOCATION = re.compile(rf"\.(?:{_EXTENSIONS}|cr[23]|nef|arw|dng|jxl)\b|://|^[/\\]", re.IGNORECASE)


def role_of(heading: str) -> Role | None:
    """Without regard to case, spaces, punctuation or numbering: "Keyword 2" is "keyword"."""
    return _ROLES.get(re.sub(r"[\W\d_]", "", heading.lower()))


def is_blank(cell: str) -> bool:
    """Whether a cell is empty, or is how R, pandas or a spreadsheet spell a missing value."""
    return cell.strip().casefold() in _BLANKS


def answers_of(cells: set[str]) -> dict[str, bool]:
    """The cells that answer yes or no. -1 is a no, except beside another no, where it means "unsure"."""
    found, minus_ones = dict[str, bool](), dict[str, bool]()
    for cell in cells:
        word = unicodedata.normalize("NFKC", cell).strip().casefold()
        if word in _ANSWERS:
            found[cell] = _ANSWERS[word]
        elif number := _ONE_OR_ZERO.fullmatch(word):
            (minus_ones if number[1] == "-1" else found)[cell] = number[1] in ("1", "+1")
    return found | minus_ones if all(found.values()) else found


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def is_fraction(cell: str) -> bool:
    """Whether a cell looks like a confidence: a percentage, or a number strictly between 0 and 1."""
    if cell.rstrip().endswith("%"):
        return is_number(cell.rstrip()[:-1])
    return is_number(cell) and 0 < float(cell.replace(",", ".")) < 1


def mentions_file(cell: str) -> bool:
    """Whether a picture's name, a path or a URL stands anywhere in a cell."""
    return _LOCATION.search(cell) is not None


def is_picture_name(cell: str) -> bool:
    return _FILE.search(cell.strip()) is not None
