"""One adapter per framework. Each module names its class `ADAPTER`."""
