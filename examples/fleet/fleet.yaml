# Three sites, here as namespaces of the default VIM. Give each real one its `vim`.
fleet: greeters
cnfs:
  banner:
    package: banner/
    vars: {MCC: "999"}
  greeter:
    package: ../greeter
    needs: [banner]
    values: [greeter.yaml]
sites:
  mine-7:
    namespace: mine-7
    create_namespace: true
    cnfs:
      banner: {vars: {MNC: "70"}}
  port-1:
    namespace: port-1
    create_namespace: true
    cnfs:
      banner: {vars: {MNC: "01"}}
  port-2:
    namespace: port-2
    create_namespace: true
    cnfs:
      banner: {vars: {MNC: "42"}}
      greeter: {set: {greeting: ahoy}}
rollout:
  waves: [[mine-7], ["port-*"]]
  soak: 2s
