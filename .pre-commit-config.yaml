# The tools come from the `lint` extra, so that these are the same checks as in CI.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^jaxnlp/.*\.py$
        pass_filenames: false
      - id: import-rules
        name: import rules
        entry: lint-imports
        language: system
        files: ^jaxnlp/.*\.py$
        pass_filenames: false
