# Argo CD's health check for a ForceSync:
#   kubectl patch configmap argocd-cm --namespace argocd --patch-file health.yaml
data:
  resource.customizations.health.forcesync.dev_ForceSync: |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready, stalled = conditions.Ready, conditions.Stalled
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the operator"}
    end
    if stalled ~= nil and stalled.status == "True" then
      return {status = "Degraded", message = stalled.message}
    end
    if ready.status == "True" then
      return {status = "Healthy", message = ready.message}
    end
    local paused = {Suspended = true, DryRun = true, Paused = true, AwaitingApproval = true, OutsideWindow = true}
    if paused[ready.reason] then
      return {status = "Suspended", message = ready.message}
    end
    return {status = "Progressing", message = ready.message}
