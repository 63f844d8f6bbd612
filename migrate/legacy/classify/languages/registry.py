"""The languages that the classifier knows."""

from migrate.legacy.classify.languages.chinese import CHINESE
from migrate.legacy.classify.languages.english import ENGLISH
from migrate.legacy.classify.languages.french import FRENCH
from migrate.legacy.classify.languages.german import GERMAN
from migrate.legacy.classify.languages.japanese import JAPANESE
from migrate.legacy.classify.languages.korean import KOREAN
from migrate.legacy.classify.languages.portuguese import PORTUGUESE
from migrate.legacy.classify.languages.spanish import SPANISH

LANGUAGES = (ENGLISH, CHINESE, JAPANESE, KOREAN, GERMAN, FRENCH, SPANISH, PORTUGUESE)
