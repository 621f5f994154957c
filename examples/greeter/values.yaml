replicaCount: 2
image: busybox:1.36
greeting: hello
