apiVersion: v2
name: bootwatch
description: Times cluster bootstraps and explains webhook failures, for a whole fleet
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [cluster-api, bootstrap, webhooks, monitoring]
