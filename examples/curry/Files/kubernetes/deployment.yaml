apiVersion: apps/v1
kind: Deployment
metadata:
  name: curry-test001
  namespace: curryns
spec:
  replicas: 2
  selector:
    matchLabels:
      app: webserver
  template:
    metadata:
      labels:
        app: webserver
    spec:
      # Both replicas mount one ReadWriteOnce claim, so they share a node.
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: webserver
      containers:
        - name: web-server
          image: busybox:1.36
          command:
            - sh
            - -c
            - |
              echo "param0=$param0 param1=$param1" > /data/index.html
              trap exit TERM
              httpd -f -p 8080 -h /data & wait
          ports:
            - containerPort: 8080
          readinessProbe:
            periodSeconds: 2
            httpGet:
              port: 8080
          env:
            - name: param0
              valueFrom:
                configMapKeyRef: {name: curry-test001, key: param0}
            - name: param1
              valueFrom:
                configMapKeyRef: {name: curry-test001, key: param1}
          volumeMounts:
            - name: data
              mountPath: /data
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: curry-pv-claim
