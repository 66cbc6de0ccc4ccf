{{- include "wardround.test" (list . (list "--authority=/secret/authority.pem" (print "--hub=" (include "hub.inside" .)))) }}
