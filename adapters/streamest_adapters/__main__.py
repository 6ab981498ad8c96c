"""`python -m streamest_adapters` is the `streamest` command."""

from streamest_adapters.cli import main

if __name__ == "__main__":
    main()
