"""`python -m sessionstore` is the `sessionstore` command."""

from sessionstore.cli import main

if __name__ == "__main__":
    main()
