"""Settings, records, storage and networking that every part of Trawl shares."""

from core import moved

moved.install()
