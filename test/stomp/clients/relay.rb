# frozen_string_literal: true

# Relays a queue with the stomp gem. Arguments: FROM TO HOST:PORT HOST:PORT

require 'stomp'

source, target, *addresses = ARGV
client = Stomp::Client.new("failover:(#{addresses.map { |address| "stomp://#{address}" }.join(',')})?randomize=true")
client.subscribe(source, ack: 'client') do |message|
  client.ack(message)
  client.publish(target, message.body)
end
client.join
