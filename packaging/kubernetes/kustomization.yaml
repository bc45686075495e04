apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [role.yaml, gateway.yaml]
images:
  # Build the Containerfile, push it, and give its name and tag here.
  - name: meanwhile-gateway
    newName: registry.example.com/meanwhile-gateway
    newTag: "1"
