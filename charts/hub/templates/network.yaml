{{- include "wardround.networkPolicies" (list . (dict "gateway" (list 7443)) (list "gateway" "test")) }}
