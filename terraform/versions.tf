terraform {
  required_version = ">= 1.11"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
    }
    random = {
      source  = "hashicorp/random"
      version = "~> 3.9"
    }
  }

  # The state holds the passwords. `terraform init` is given the bucket.
  backend "s3" {
    key          = "tocsin.tfstate"
    encrypt      = true
    use_lockfile = true
  }
}
