"""`python -m wardround_cli`, which is how commands start one another."""

from wardround_cli.main import main

if __name__ == "__main__":
    main()
