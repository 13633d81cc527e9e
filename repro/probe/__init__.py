"""The only code inside the sandbox. It needs Python 3.7, the standard library and numpy, and imports relatively."""
