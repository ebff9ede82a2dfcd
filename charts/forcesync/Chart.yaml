apiVersion: v2
name: forcesync
description: An operator that applies manifests and safely recreates the objects that cannot be changed in place
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.30.0-0"
annotations:
  artifacthub.io/license: Apache-2.0
keywords: [operator, immutable, recreate, server-side-apply]
