apiVersion: v1
kind: ConfigMap
metadata:
  name: curry-test001
  namespace: curryns
data:
  param0: mild
  param1: hot
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: curry-pv-claim
  namespace: curryns
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Mi
