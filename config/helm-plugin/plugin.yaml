# With no apiVersion, both Helm 3 and Helm 4 load this file.
name: forcesync
version: 0.0.0
usage: Upgrade or roll back through changes of immutable fields
description: Runs your own Helm, and safely recreates the objects that it cannot change in place.
platformCommand:
- command: ${HELM_PLUGIN_DIR}/helm-forcesync
- os: windows
  command: ${HELM_PLUGIN_DIR}\helm-forcesync.exe
