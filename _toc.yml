format: jb-book
root: notebooks/00_verdict
parts:
  - caption: Use it
    chapters:
      - file: book/start
  - caption: The method
    chapters:
      - file: notebooks/01_data
      - file: notebooks/02_patches
      - file: notebooks/03_model
      - file: notebooks/04_training
  - caption: The results
    chapters:
      - file: notebooks/05_experiment_one
      - file: notebooks/06_experiment_two
      - file: notebooks/07_split
      - file: notebooks/08_errors
  - caption: Beyond the paper
    chapters:
      - file: notebooks/09_your_images
      - file: notebooks/10_context
      - file: notebooks/11_slide
      - file: notebooks/14_study
      - file: notebooks/12_model_cards
  - caption: Your own experiments
    chapters:
      - file: notebooks/13_build_on_it
  - caption: Guides
    chapters:
      - file: book/reproducing
      - file: book/using
      - file: book/slides
  - caption: Reference
    chapters:
      - file: book/assumptions
      - file: book/method
      - file: book/formats
      - file: book/records
      - file: book/speed
      - file: book/commands
      - file: book/api
      - file: book/bibliography
