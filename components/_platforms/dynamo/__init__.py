"""NVIDIA Dynamo: one DynamoGraphDeployment, with a frontend and its workers."""
