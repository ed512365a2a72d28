token: "YOUR_BOT_TOKEN"
url: "https://lichess.org/"

engine:
  dir: "/path/to/oneply/.venv/bin"
  name: "oneply-uci"
  protocol: "uci"
  ponder: false
  uci_options:
    WeightsFile: "default"
    Temperature: "0.005"  # Varies the games. At 0, the same moves always get the same replies.

abort_time: 30
move_overhead: 1000

challenge:
  concurrency: 2
  sort_by: "first"
  accept_bot: true
  variants:
    - standard
  time_controls:
    - bullet
    - blitz
    - rapid
    - classical
  modes:
    - casual
    - rated
