{{- include "wardround.monitoring" (list . (list (dict "name" "aggregator" "component" "aggregator" "port" "metrics" "number" 9090))) }}
