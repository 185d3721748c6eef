# What `make test-infra` runs. `make tools` installs it into .tools, with micromamba.
channels:
  - conda-forge
dependencies:
  - docker-compose=5
  - python=3.13 # Lambda's runtime, to build the bundle and to run it
  - pip
  - shellcheck
  - terraform=1.15
  - terraform-provider-aws=6.46
  - terraform-provider-random=3.9
  - tflint=0.62
