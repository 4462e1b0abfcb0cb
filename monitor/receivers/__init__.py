"""The services that alerts are sent to."""
