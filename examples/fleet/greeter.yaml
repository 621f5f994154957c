replicaCount: 1
greeting: welcome
