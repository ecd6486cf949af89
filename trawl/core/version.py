"""The release number, read by the build and sent in the default agent."""

VERSION = "1.1.0"
