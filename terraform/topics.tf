# SES and CloudWatch can't publish to a topic under AWS's own key, so the topics have one of ours.
resource "aws_kms_key" "topics" {
  description         = "${local.prefix}: SNS topics"
  enable_key_rotation = true

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Effect    = "Allow"
        Principal = { AWS = "arn:${local.partition}:iam::${local.account}:root" }
        Action    = ["kms:*"]
        Resource  = "*"
      },
      {
        Effect    = "Allow"
        Principal = { Service = ["ses.amazonaws.com", "cloudwatch.amazonaws.com"] }
        Action    = ["kms:GenerateDataKey*", "kms:Decrypt"]
        Resource  = "*"
      },
    ]
  })
}

resource "aws_sns_topic" "feedback" {
  name              = "${local.prefix}-feedback"
  kms_master_key_id = aws_kms_key.topics.arn
}

# Whoever can publish here can stop anyone's mail.
resource "aws_sns_topic_policy" "feedback" {
  arn = aws_sns_topic.feedback.arn

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "ses.amazonaws.com" }
      Action    = ["sns:Publish"]
      Resource  = aws_sns_topic.feedback.arn
      Condition = { ArnEquals = { "aws:SourceArn" = aws_sesv2_configuration_set.this.arn } }
    }]
  })
}

resource "aws_sns_topic" "alarms" {
  name              = "${local.prefix}-alarms"
  kms_master_key_id = aws_kms_key.topics.arn
}

resource "aws_sns_topic_subscription" "alarms" {
  for_each  = var.alarm_emails
  topic_arn = aws_sns_topic.alarms.arn
  protocol  = "email"
  endpoint  = each.key
}

resource "aws_sns_topic" "events" {
  count             = var.events_topic ? 1 : 0
  name              = "${local.prefix}-events"
  kms_master_key_id = aws_kms_key.topics.arn
}
