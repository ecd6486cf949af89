"""Settings, records, storage and networking that every part of Trawl shares."""
