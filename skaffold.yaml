# `skaffold dev` is the development profile. For production: skaffold run -p production --default-repo YOUR-REGISTRY
apiVersion: skaffold/v4beta11
kind: Config
metadata:
  name: wardround
build:
  local: {useBuildkit: true, concurrency: 1}
  artifacts:
    - {image: wardround-registry, docker: {dockerfile: model_registry/Dockerfile}}
    - {image: wardround-aggregator, docker: {dockerfile: services/aggregator/Dockerfile}}
    - {image: wardround-trainer, docker: {dockerfile: services/trainer/Dockerfile}}
    - {image: wardround-inference, docker: {dockerfile: services/inference/Dockerfile}}
    - {image: wardround-clinic, docker: {dockerfile: services/clinic/Dockerfile}}
deploy:
  helm:
    releases:
      - name: hub
        chartPath: charts/hub
        namespace: wardround-hub
        createNamespace: true
        skipBuildDependencies: true
        wait: true
        valuesFiles: [charts/hub/values-development.yaml]
        setValueTemplates:
          image.override.registry: "{{.IMAGE_FULLY_QUALIFIED_wardround_registry}}"
          image.override.aggregator: "{{.IMAGE_FULLY_QUALIFIED_wardround_aggregator}}"
      # It serves alone until it is given an invitation, in WARDROUND_INVITATION.
      - name: site
        chartPath: charts/site
        namespace: wardround-site
        createNamespace: true
        skipBuildDependencies: true
        wait: true
        valuesFiles: [charts/site/values-development.yaml]
        setValueTemplates:
          hub.invitation: '{{default "" .WARDROUND_INVITATION}}'
          image.override.registry: "{{.IMAGE_FULLY_QUALIFIED_wardround_registry}}"
          image.override.trainer: "{{.IMAGE_FULLY_QUALIFIED_wardround_trainer}}"
          image.override.inference: "{{.IMAGE_FULLY_QUALIFIED_wardround_inference}}"
          image.override.clinic: "{{.IMAGE_FULLY_QUALIFIED_wardround_clinic}}"
profiles:
  - name: development
    activation: [{command: dev}]
    build:
      tagPolicy: {inputDigest: {}}
    portForward:
      - {resourceType: service, resourceName: site-inference, namespace: wardround-site, port: 8501}
  - name: production
    build:
      tagPolicy: {gitCommit: {}}
      local: {push: true, useBuildkit: true, concurrency: 1}
    patches:
      - {op: replace, path: /deploy/helm/releases/0/valuesFiles/0, value: charts/hub/values-production.yaml}
      - {op: replace, path: /deploy/helm/releases/1/valuesFiles/0, value: charts/site/values-production.yaml}
