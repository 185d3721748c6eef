provider "aws" {
  default_tags {
    tags = { Application = "tocsin", Deployment = var.name }
  }
}

data "aws_caller_identity" "this" {}
data "aws_partition" "this" {}
data "aws_region" "this" {}

locals {
  prefix    = "tocsin-${var.name}" # Serverless names its stack and functions the same way
  account   = data.aws_caller_identity.this.account_id
  partition = data.aws_partition.this.partition
  region    = data.aws_region.this.region

  log_retention_days = 30
}
