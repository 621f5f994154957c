apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: web-server
          image: {{ .Values.image }}
          command:
            - sh
            - -c
            - |
              mkdir /www && echo "$greeting" > /www/index.html
              trap exit TERM
              httpd -f -p 8080 -h /www & wait
          envFrom:
            - configMapRef:
                name: {{ .Release.Name }}
          readinessProbe:
            periodSeconds: 2
            httpGet:
              port: 8080
