"""`python -m geoinfer`, which is how torchrun starts it."""

from geoinfer.cli.main import main

if __name__ == "__main__":
    main()
