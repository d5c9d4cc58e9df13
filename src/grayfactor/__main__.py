"""`python -m grayfactor`."""

from grayfactor.cli import main

if __name__ == "__main__":
    main()
