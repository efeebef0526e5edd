apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - server.yaml
# The map's name has a hash of the file, so a change replaces the pods one by one.
configMapGenerator:
  - name: tallymark-config
    files:
      - tallymark.toml
images:
  - name: tallymark
    newName: registry.example.com/tallymark
    newTag: "1"
