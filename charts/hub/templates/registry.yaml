{{- include "wardround.registry" (dict
  "root" .
  "secrets" (dict "aggregator" (dict "role" "aggregator"))
  "advertise" (.Values.address | default (include "hub.inside" .))
  "aggregator" (printf "%s:7444" (include "wardround.name" (list . "aggregator")))) }}
